"""Everything that the routes, the pages and the workers read and change."""

from prunery.service.logs import Redactor
from prunery.service.settings import ServiceSettings
from prunery.service.store.database import Database
from prunery.service.store.files import Storage
from prunery.service.store.jobs import Jobs
from prunery.service.store.queue import Queue
from prunery.service.store.results import Results
from prunery.service.store.rows import Logs, Rows
from prunery.service.store.tasks import Tasks
from prunery.service.store.uploads import Uploads
from prunery.service.store.workers import Workers


class Backend:
    """One process's connections to a migrated database and to storage. Its calls block."""

    def __init__(self, settings: ServiceSettings):
        self.settings = settings
        self.redact = Redactor(settings)
        self.database = Database(settings)
        self.storage = Storage(settings)
        self.queue = Queue(self.database, settings.max_queued)
        self.jobs = Jobs(self.database, self.storage, self.queue, settings)
        self.tasks = Tasks(self.database, self.queue, settings)
        self.rows = Rows(self.database)
        self.logs = Logs(self.database, self.rows)
        self.results = Results(self.database, self.storage, self.queue, self.rows)
        self.uploads = Uploads(self.database, self.storage)
        self.workers = Workers(self.database)
