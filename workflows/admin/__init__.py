"""Looking after a workspace: backups, moves and readiness."""
