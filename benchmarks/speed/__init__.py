"""Speed, measured side by side. See docs/speed.md."""
