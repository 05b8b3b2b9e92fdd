"""GitHub: events in, comments out. The only user of PyGithub."""
