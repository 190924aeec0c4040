"""The Slack slash command."""
