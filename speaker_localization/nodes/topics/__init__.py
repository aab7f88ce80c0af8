"""Each topic's end within a node: messages to arrays, and results to messages."""
