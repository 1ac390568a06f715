from featsift.replay.contracts import failures_in as failures_in  # TRANSITION
