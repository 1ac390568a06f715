"""Every kind of target."""

from featsift.dataset.targets.base import Target
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.count import Count
from featsift.dataset.targets.number import Number
from featsift.dataset.targets.several import Several
from featsift.dataset.targets.survival import Survival
from featsift.schemas.manifest import Kind

TARGETS: dict[Kind, type[Target]] = {
    "regression": Number,
    "classification": Classes,
    "count": Count,
    "survival": Survival,
    "several": Several,
}
