"""The stages of a run, in order: load, validate, each step, evaluate, publish. None needs Prefect."""
