"""Render this package's HTML templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_template(template: str, **values: object) -> str:
    """Render the file named ``template``. ``values`` are escaped unless the template marks them ``safe``."""
    return _ENVIRONMENT.get_template(template).render(values)
