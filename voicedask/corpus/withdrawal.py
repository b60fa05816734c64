"""Removing people who withdrew their consent, and keeping them from being ingested again."""

import json
from collections.abc import Collection, Sequence

from upath import UPath

from voicedask.corpus.index import feature_sets, is_corpus, read_index, sweep, write_index
from voicedask.errors import InputError, listing
from voicedask.readers.files import File, files_under
from voicedask.readers.tables import id_column, read_table
from voicedask.runtime.cache import person_cache, person_key, publish, remove
from voicedask.runtime.lock import exclusive
from voicedask.settings.study import PIPELINES, Study


def withdraw(study: Study) -> list[str]:
    """Remove the study's `participant`s from its corpus and cache. Returns what was done, and what is left to do."""
    people = set(study.data.participant)
    corpus = UPath(study.data.source) if study.data.source else study.out / "corpus.zarr"
    if not people or not is_corpus(corpus):
        raise InputError(f"Give --participant ID, and the --out folder that holds the corpus (looked in {corpus}).")
    with exclusive(corpus):
        indexes = [read_index(corpus, name) for name in feature_sets(corpus)]
        held = {stored.participant for index in indexes for stored in index.recordings.values()}
        label_files = files_under(corpus / "labels")
        held |= {person for table in map(read_table, label_files) for person in table[id_column(table)]}
        earlier = withdrawn(corpus)
        if unknown := sorted(person for person in people - held if person_key(person) not in earlier):
            raise InputError(f"{corpus} holds nobody called {listing(unknown)}. Ids are text: 0306 is not 306.")
        # First, so that after an interruption nobody uses these people, and the command can be run again.
        publish(corpus / "withdrawn.json", json.dumps(sorted(earlier | set(map(person_key, people)))).encode())
        removed = 0
        for index in indexes:
            kept = {name: stored for name, stored in index.recordings.items() if stored.participant not in people}
            removed += len(index.recordings) - len(kept)
            index.recordings = kept
            write_index(index)
            sweep(index)
        copy_labels(label_files, corpus)

    said = [f"Removed {removed} recordings from {corpus}."]
    for out in {corpus.parent, study.out}:
        if (cache := out / "cache").exists():
            for folder in (cache / "cohort", *(person_cache(cache, person) for person in people)):
                remove(folder)
            said.append(f"Removed all that derives from them from {cache}.")
        if results := [name for name in PIPELINES if (out / name / "result.json").exists()]:
            said.append(f"Results and models in {out} may still include them. Rerun or delete: {listing(results)}.")
    return [*said, "Their original files were not touched. Later runs with this corpus leave them out."]


def withdrawn(corpus: UPath) -> set[str]:
    """Return the `person_key` of everyone who has withdrawn from a corpus."""
    try:
        return set(json.loads((corpus / "withdrawn.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return set()


def has_withdrawn(people: Collection[str], corpus: UPath) -> list[bool]:
    keys = withdrawn(corpus)
    return [bool(keys) and person_key(person) in keys for person in people]


def copy_labels(files: Sequence[File], corpus: UPath) -> None:
    """Keep a source's official label files in the corpus, so that it is a SOURCE by itself, less whoever withdrew."""
    for file in files:
        table = read_table(file)
        kept = table[[not gone for gone in has_withdrawn(table[id_column(table)], corpus)]]
        publish(corpus / "labels" / f"{file.name.rpartition('.')[0]}.csv", kept.to_csv(index=False).encode())
