import numpy as np

from graphmod.store.content import content_hash, opening_hash


def test_a_long_file_is_known_by_its_length_and_all_its_parts(tmp_path):
    data, hashes = np.random.default_rng(0).bytes(9 << 20), set()
    changed = [data[:at] + bytes(1 << 18) + data[at + (1 << 18) :] for at in (2 << 20, 5 << 20, 35 << 18)]
    for number, version in enumerate([data, data, data + b"x", *changed]):
        (path := tmp_path / str(number)).write_bytes(version)
        hashes.add((content_hash([path]), opening_hash([path])))
    assert [len(set(column)) for column in zip(*hashes, strict=True)] == [5, 1]


def test_the_hashes_that_stored_answers_hold_never_change(tmp_path):
    (path := tmp_path / "video").write_bytes(bytes(range(251)) * 20_000)
    assert (content_hash([path]), content_hash([path] * 70), opening_hash([path])) == (
        "6b1357135bff7437",
        "0d7e1cb305d5e796",
        "9a4377eec989d1ac",
    )
