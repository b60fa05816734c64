"""Small hand-made inputs in DAIC-WOZ's layout."""

import io
import zipfile

import numpy as np

TURNS = [(0.0, 0.5, "Ellie", "how are you"), (0.5, 2.0, "Participant", "fine"), (2.5, 9.0, "Participant", "thanks")]


def covarep(seed, frames=300):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(frames, 74)).round(3).astype(np.float32)
    values[:, 1] = rng.random(frames) < 0.6
    return values


def as_text(values, separator=","):
    text = io.StringIO()
    np.savetxt(text, values, "%.6g", separator)
    return text.getvalue()


def transcript(turns=TURNS):
    return "".join("\t".join(map(str, row)) + "\n" for row in [("start_time", "stop_time", "speaker", "value"), *turns])


def write_archive(folder, person, values=None, turns=TURNS, **members):
    values = covarep(int(person)) if values is None else values
    contents = {"COVAREP.csv": as_text(values), "TRANSCRIPT.csv": transcript(turns)}
    contents |= {f"{name}.csv": text for name, text in members.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{person}_P.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in contents.items():
            archive.writestr(f"{person}_{name}", text)
        archive.writestr(f"__MACOSX/._{person}_COVAREP.csv", b"\0\5")
    return folder / f"{person}_P.zip"


def write_labels(path, people, header="Participant_ID,PHQ8_Score"):
    path.write_text("\n".join([header, *(f"{person},{15 * (i % 2)}" for i, person in enumerate(people))]) + "\n")
    return path
