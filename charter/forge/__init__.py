"""GitHub, Gitea and GitLab: CI workflow generation and pull request comments."""
