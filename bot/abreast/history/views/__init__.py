"""History for people and other programs: the dashboard, tables and exports."""
