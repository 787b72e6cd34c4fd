"""What each alert says, and what people have done about it."""
