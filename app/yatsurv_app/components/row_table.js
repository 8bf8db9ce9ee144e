// Renders the table that row_table.py describes. Every cell is set as text, so user data cannot become markup.
const createElement = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

export default function ({ data, parentElement, setTriggerValue }) {
  const container = parentElement.querySelector(".rows");
  const sendToggles = () => {
    const unchecked = container.querySelectorAll("input:not(:checked)");
    setTriggerValue("switched", { off: [...unchecked].map((input) => Number(input.value)) });
  };
  const createToggleCell = ({ id, on, locked }) => {
    const input = createElement("input", { type: "checkbox", role: "switch", value: id, checked: on });
    Object.assign(input, { disabled: locked, ariaLabel: `${data.rowLabel} ${id}`, onchange: sendToggles });
    return createElement("td", { onclick: (event) => event.stopPropagation() }, input);
  };
  const createCell = ({ text, note, bar, tone }, columnIndex) => {
    const content = columnIndex ? text : createElement("button", {}, text);
    const element = createElement("td", { className: tone }, content, createElement("small", {}, note));
    if (bar !== null) element.append(createElement("div", { className: "bar", style: `width: ${100 * bar}%` }));
    return element;
  };
  const createRow = (row) => {
    const onclick = data.clickable ? () => setTriggerValue("picked", { id: row.id }) : null;
    const state = { onclick, ariaCurrent: row.id === data.selected, className: row.on === false ? "off" : "" };
    return createElement("tr", state, ...(row.on === null ? [] : [createToggleCell(row)]), ...row.cells.map(createCell));
  };
  const createHeading = ([title, note]) => createElement("th", {}, title, createElement("small", {}, note));
  const listControls = () => [...container.querySelectorAll("input, button")];
  const focusIndex = listControls().indexOf(document.activeElement);
  const scrollTop = container.scrollTop;

  container.style.maxHeight = `${data.height}px`;
  container.classList.toggle("clickable", data.clickable);
  const head = createElement("thead", {}, createElement("tr", {}, ...data.columns.map(createHeading)));
  const body = createElement("tbody", {}, ...data.rows.map(createRow));
  container.replaceChildren(createElement("table", {}, head, body));
  container.scrollTop = scrollTop;
  listControls()[focusIndex]?.focus({ preventScroll: true });
  const selectedRow = container.querySelector("[aria-current=true]");
  if (selectedRow && container.dataset.selected !== String(data.selected)) {
    const maxScrollTop = selectedRow.offsetTop - container.querySelector("thead").offsetHeight;
    const minScrollTop = selectedRow.offsetTop + selectedRow.offsetHeight - container.clientHeight;
    container.scrollTop = Math.min(maxScrollTop, Math.max(scrollTop, minScrollTop));
  }
  container.dataset.selected = data.selected;
}
