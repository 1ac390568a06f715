"""Where a library has no public interface for what we need. These tests fail when such a library changes."""

import inspect

import plotly.offline
import sklearn
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from sklearn.utils._set_output import _get_output_config

from featsift import Selector
from featsift.report.page import plotly_js_file


def test_the_report_embeds_the_script_that_plotly_would():
    assert plotly_js_file().read_text(encoding="utf-8") == plotly.offline.get_plotlyjs()


def test_scikit_learn_tells_which_container_was_asked_for():
    assert _get_output_config("transform", Selector())["dense"] == "default"
    assert (
        _get_output_config("transform", sklearn.clone(Selector().set_output(transform="polars")))["dense"] == "polars"
    )
    with sklearn.config_context(transform_output="pandas"):
        assert _get_output_config("transform", Selector())["dense"] == "pandas"


def test_prefects_queues_can_be_drained():
    for worker in EventsWorker, APILogWorker:
        assert {"timeout", "at_exit"} <= set(inspect.signature(worker.drain_all).parameters)
