"""Prefect tasks: thin shells around the pipeline's stages."""
