"""Who may do what: users, groups and grants. It needs none of the extras."""
