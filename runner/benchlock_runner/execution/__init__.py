"""Getting responses to frozen instances. Nothing here can see a gold answer."""
