"""One matrix job: validate, schedule the workers, and write results."""
