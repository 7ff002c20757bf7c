"""The web pages. They read through the backend, and write only through the HTTP API."""
