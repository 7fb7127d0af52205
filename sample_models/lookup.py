"""A vocabulary that never changes, and a mutable table that counts how often each word has come."""

from sample_models.graphdef_writer import FLOAT, INT64, STRING, Writer, text

SIGNATURES = {"look_up": {"id": "id", "times_seen": "count/next", "distinct_words": "distinct_words"}}


def build() -> bytes:
    net = Writer()
    word = net.placeholder("word", [1], STRING)

    vocabulary = net.node("digits", "HashTableV2", key_dtype=STRING, value_dtype=INT64, shared_name=text("digits"))
    keys = net.constant("init/keys", list("0123456789"), STRING)
    ids = net.constant("init/ids", range(100, 110), INT64)
    net.node("init/digits", "LookupTableImportV2", vocabulary, keys, ids, Tin=STRING, Tout=INT64)
    net.node("id", "LookupTableFindV2", vocabulary, word, net.constant("unknown", -1, INT64), Tin=STRING, Tout=INT64)

    seen = net.node("seen", "MutableHashTableV2", key_dtype=STRING, value_dtype=FLOAT, shared_name=text("seen"))
    so_far = net.node(
        "count/find", "LookupTableFindV2", seen, word, net.constant("count/never", 0), Tin=STRING, Tout=FLOAT
    )
    count = net.node("count/next", "AddV2", so_far, net.constant("count/one", 1), T=FLOAT)
    inserted = net.node("count/insert", "LookupTableInsertV2", seen, word, count, Tin=STRING, Tout=FLOAT)
    net.node("distinct_words", "LookupTableSizeV2", seen, f"^{inserted}")
    return net.finish()
