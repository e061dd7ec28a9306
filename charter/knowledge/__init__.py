"""Knowledge entries (memories, facts, goals and plans): validation, dependencies and search."""
