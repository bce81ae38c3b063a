"""Running programs that nobody has read: `bubblewrap` confines them, and `permission` asks the user first."""
