"""The statistics: from samples to an estimate, an interval and a verdict."""
