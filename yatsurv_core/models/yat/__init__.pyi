from .edited_prototypes import EditedPrototypeSet as EditedPrototypeSet
from .edits import DEFAULT_REACH as DEFAULT_REACH
from .edits import Edit as Edit
from .edits import edits_from_text as edits_from_text
from .edits import edits_to_text as edits_to_text
from .estimator import EncodedRows as EncodedRows
from .estimator import YatSurvival as YatSurvival
from .ood import OOD_ALPHA as OOD_ALPHA
