"""The stages of a run, without Prefect."""
