"""What the agents tell Prometheus, and the HTTP server that it scrapes."""
