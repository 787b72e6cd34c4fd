"""Judge lone samples, which have no history."""
