"""Going on from earlier work: finished steps, and the rounds of a search that was killed."""
