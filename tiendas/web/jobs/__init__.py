"""Jobs and schedules within one user's grants, for the API and for Slack."""
