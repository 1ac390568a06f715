"""What every part of a manifest is built on."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Keys that a later release adds are kept, so that they survive a roll-back by this one.
    model_config = ConfigDict(frozen=True, extra="allow", ser_json_inf_nan="null")


def is_none(value: object) -> bool:
    return value is None
