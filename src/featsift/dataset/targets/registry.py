"""Every kind of target, by the name of its task."""

from featsift.dataset.targets.base import Target
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.number import Number

TARGETS: dict[str, type[Target]] = {"regression": Number, "classification": Classes}
