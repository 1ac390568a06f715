"""The part of a manifest that says how well the selection scored."""

from typing import Literal

from pydantic import Field

from featsift.replay.record import Record, is_none

FoldsKind = Literal["shuffled", "groups", "time", "time_and_groups", "blocks", "validation_rows", "test_rows"]


class FoldScore(Record):
    fold: int
    rows: int
    columns: int
    score: float | None
    baseline_score: float | None
    model: str | None = Field(None, exclude_if=is_none, description="Only in runs that chose a judge by fold.")


class Comparison(Record):
    score: float = Field(description="The share of a constant's loss that is explained with the selected columns.")
    baseline_score: float = Field(description="The same with all columns.")
    noise: float = Field(description="How far apart the two could be by chance.")
    rows: int = Field(description="How many held-out rows were scored.")


class TargetScore(Record):
    target: str
    metric: str
    score: float | None
    baseline_score: float | None


class Evaluation(Record):
    metric: str
    model: str
    score: float | None = Field(description="On the held-out rows of all the folds together.")
    spread: float | None = Field(description="The standard deviation of the score over the folds.")
    score_noise: float | None = Field(None, exclude_if=is_none, description="Half the score's 95% interval.")
    baseline_score: float | None = Field(description="The score with all columns, the parts of dates among them.")
    baseline_spread: float | None
    baseline_model: str | None = Field(None, exclude_if=is_none, description="Its judge, if that is not `model`.")
    noise: float | None = Field(None, exclude_if=is_none, description="How far those scores could differ by chance.")
    constant_score: float | None = Field(None, exclude_if=is_none, description="The score of using no column.")
    constant_noise: float | None = Field(None, exclude_if=is_none, description="`noise`, against that score.")
    signal: bool | None = Field(None, exclude_if=is_none, description="Whether the selection beats a constant.")
    boosted: Comparison | None = Field(None, exclude_if=is_none, description="A second check, by boosted trees.")
    folds_kind: FoldsKind | None = Field(None, exclude_if=is_none, description="How the rows were held out.")
    set_aside: list[str] | None = Field(
        None, exclude_if=is_none, description="The columns that were ignored or unusable, and are in neither score."
    )
    stability: float | None = Field(description="1 where all folds agree, near 0 for chance, null for one fold.")
    frequency: dict[str, float] = Field(description="The share of folds that chose each column ever chosen.")
    folds: list[FoldScore]
    target_scores: list[TargetScore] | None = Field(
        None, exclude_if=is_none, description="Each of several targets' own score. `score` is their mean."
    )
