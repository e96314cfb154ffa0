"""One write to a store, which appears or changes in one step at the end."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from feedline.columns.chunks import Schema, offset_groups
from feedline.formats.base import Format
from feedline.runtime.errors import StoreError
from feedline.store.claim import sweep
from feedline.store.journal import JOURNAL, Job, Journal, Run, saved_journal
from feedline.store.location import Folder, LocalFolder
from feedline.store.manifest import MANIFEST, SHARD_NAME, Manifest, name_in_place_of, write_manifest
from feedline.store.opening import Store
from feedline.store.origin import Origin
from feedline.store.schemas import (
    appended_schema,
    in_schema,
    other_columns,
    refuse_ids_among_plain_values,
)
from feedline.store.shard import map_shard, write_shard
from feedline.store.writer import StoreWriter
from feedline.version import __version__

SHUFFLING = ".shuffling"


class Transaction:
    """Replaces the store in `folder`, or appends to `base`. Readers see nothing until `commit`.

    The caller holds the folder's lock. A killed write of the same repeatable `origin`, with the
    same `bookmark_kind`, is resumed. `format` makes chunks of different columns agree.
    """

    def __init__(
        self,
        folder: Folder,
        origin: Origin,
        format: Format,
        base: Manifest | None = None,
        bookmark_kind: str | None = None,
    ) -> None:
        self._folder, self._format, self._base = folder, format, base
        self._found = folder.read(MANIFEST)
        onto = [shard.file for shard in base.shards[-1:]] if base else None
        job = Job(origin, f"{__version__} {bookmark_kind} {onto}")
        self._journal = saved_journal(folder, job) if origin.repeatable else Journal(job)
        self._committed = False

    @contextmanager
    def writing(
        self, threads: int = 1, checkpoint_seconds: float = float("inf")
    ) -> Iterator[StoreWriter]:
        """The writer of the new shards. Call `commit` within the block, or they are removed."""
        base, interrupted = self._base, False
        try:
            self._sweep_leftovers(self._journal)
            self._folder.write(JOURNAL, self._journal.to_bytes())
            with StoreWriter(
                self._folder,
                self._journal,
                self._format,
                first_shard=len(base.shards) if base else 0,
                check=self._check_columns,
                threads=threads,
                checkpoint_seconds=checkpoint_seconds,
            ) as writer:
                yield writer
        except BaseException as error:
            # Bad data would stop the same job again, so only an interrupted one is kept.
            interrupted = not isinstance(error, ValueError | StoreError)
            raise
        finally:
            if not self._committed:
                self._roll_back(interrupted)

    def _check_columns(self, found: Schema) -> None:
        if self._base:
            appended_schema(self._folder, self._base, found)
            if not self._journal.job.origin.from_pipeline:
                refuse_ids_among_plain_values(self._folder, self._base, found)

    def commit(
        self,
        writer: StoreWriter,
        origin: Origin | None = None,
        appended_at: tuple[int, ...] = (),
        sorted: bool = False,
    ) -> Store:
        """Make the rows of `writer` part of the store, and return it.

        `origin` is recorded if the caller has learned more since the start. `appended_at` are
        the rows, among the new ones, at which their source had been appended to, and `sorted` says
        that it was sorted.
        """
        writer.finish()
        manifest = self._manifest(writer.schema or {}, origin or self._journal.job.origin)
        if self._base and (base_rows := self._base.rows):
            appended_at = (base_rows,) if manifest.rows > base_rows else ()
            sorted = self._base.sorted and not appended_at
        manifest = manifest._replace(appended_at=manifest.appended_at + appended_at, sorted=sorted)
        # Without a lock, as on object storage, another writer may have come between.
        files = manifest.files
        if self._folder.read(MANIFEST) != self._found or files.difference(self._folder.names()):
            raise StoreError(
                f"{self._folder}: the store was changed by another process during this "
                "write, or has lost shards. Nothing of this write was kept."
            )
        write_manifest(self._folder, manifest)
        self._committed = True
        sweep(self._folder, files)
        if isinstance(self._folder, LocalFolder):  # an interrupted shuffle may have left this
            shutil.rmtree(self._folder.path / SHUFFLING, ignore_errors=True)
        # An append must not take the time to map all earlier shards.
        return Store(self._folder, manifest, lazy=self._base is not None)

    def _manifest(self, schema: Schema, origin: Origin) -> Manifest:
        """The store as it will be, once the new shards have the columns `schema`."""
        base, runs = self._base or Manifest(schema, [], [], [], (), ()), self._journal.runs
        if self._base and runs:
            found, schema = schema, appended_schema(self._folder, base, schema)
            if found.keys() != schema.keys():
                raise other_columns(self._folder, base.schema, found)
        elif self._base:  # Files without rows may get some later, and have then not grown.
            schema, origin = base.schema, replace(origin, files=())
        earlier = [Run(base.schema, base.shared_offsets, base.shards)] if base.shards else []
        runs = [whole for run in earlier + runs for whole in self._in_schema(run, schema)]
        return Manifest(
            schema,
            _shared_in_all([run.shared_offsets for run in runs]),
            [shard for run in runs for shard in run.shards],
            base.skipped + self._journal.skipped,
            base.appended_at,
            (*base.origins, replace(origin, at_hand={})),
        )

    def _in_schema(self, run: Run, schema: Schema) -> Iterator[Run]:
        """`run`, with its shards written again if later rows have widened its columns."""
        if list(run.schema.items()) == list(schema.items()):
            yield run
            return
        for shard in run.shards:
            with (
                self._folder.local_copy(shard.file) as path,
                self._folder.creating(name_in_place_of(shard)) as new_path,
            ):
                chunk = map_shard(path, shard, run.schema, run.shared_offsets)
                chunk = in_schema(self._format, chunk, schema)
                written = write_shard(new_path, [dict(chunk)])
            yield Run(schema, offset_groups([chunk], chunk), [written])

    def _sweep_leftovers(self, journal: Journal) -> None:
        """Keep what `journal` names, and the store that is there, even a damaged one."""
        found = self._folder.read(MANIFEST) or b""
        if self._base and found == self._found:
            named = self._base.files
        else:
            named = set(SHARD_NAME.findall(found.decode(errors="replace")))
        sweep(self._folder, journal.files | named)

    def _roll_back(self, interrupted: bool) -> None:
        with suppress(OSError):  # the error that ended the write says more
            job = self._journal.job
            kept = saved_journal(self._folder, job) if interrupted else Journal(job)
            self._sweep_leftovers(kept)
            if kept.bookmark is None:
                self._folder.remove(JOURNAL)


def _shared_in_all(groupings: list[list[list[str]]]) -> list[list[str]]:
    """The groups of columns that stand together in every grouping."""
    places = [{name: n for n, group in enumerate(groups) for name in group} for groups in groupings]
    shared: dict[tuple[int, ...], list[str]] = {}
    for name in places[0] if places else ():
        if all(name in place for place in places):
            shared.setdefault(tuple(place[name] for place in places), []).append(name)
    return [group for group in shared.values() if len(group) > 1]
