"""The Python client of a Prunery server. It never imports torch."""

from prunery.client.connection import ServerError
from prunery.client.routes import Client

__all__ = ["Client", "ServerError"]
