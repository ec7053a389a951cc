"""About indexes, their feeds, servers and labels."""

SETTINGS = """cookie exits from_height index labelled name network out overwrite scheduler seed
    services to_height transactions"""

SENTENCES: dict[str, str] = {
    "blocks_unchecked": "No blocks table lists {count:,} of the {blocks:#block}, so a missing "
    "transaction could go unnoticed. To check them, index a folder with both tables.",
    "branch_left_out": "A branch from height {height} was left out, because it is no longer than "
    "the index's own.",
    "height_assumed": "The blocks do not state their heights, so the first is taken as {height}.",
    "mainnet_assumed": "Raw blocks do not name their network, so they are taken as mainnet. If "
    "that is wrong, start a new index with `network`.",
    "more_flaws": "The files have {count:#more such place}.",
    "node_lacks_undo_data": "The node did not say what some inputs spend, so coins from before the "
    "index's first block have no value there, and traces through them are estimates. To avoid "
    "that, use Bitcoin Core 23 or later with its undo data.",
    "node_pruned": "The node has pruned older blocks, so the index starts at height {height}.",
    "node_syncing": "The node is still syncing. It has reached height {height} of {known}.",
    "not_block_files": "The index leaves out {count:#file} with no block: {files}.",
    "not_dump_files": "The index leaves out {count:#file} with no transactions or blocks: {files}.",
    "source_ends_early": "The source ends at block {height}, before `to_height`.",
    "stray_bytes": "{path} holds bytes that are no block at offset {offset}. They were left out.",
    "unfinished_block": "{path} holds an unfinished block at offset {offset}. It was left out.",
    # Reading labels.
    "label_address_invalid": "{origin} has {count:#label} on something that is not a valid Bitcoin "
    "address, which no coins will match. Check {values}.",
    "label_category_unknown": "{origin} has {count:#label} with an unknown category, which ends no "
    "trace. Check {values}.",
    "label_confidence_low": "{origin} has {count:#label} with too low a confidence to end a trace: "
    "{values}.",
    "label_confidence_unknown": "{origin} has {count:#label} with an unknown confidence, which is "
    "too weak to end a trace. Check {values}.",
    "label_records_left_out": "{origin} has {count:#record} of the type {type}, which names no "
    "address or output and is left out.",
    "label_rows_blank": "{origin} has {count:#row} with an address but no label. Such rows are "
    "left out.",
    "labels_only_addresses": "{origin} lists only addresses, so they are labelled {label!r} and "
    "end no trace. To say more, give a table with address, label and category.",
    "labels_without_category": "{origin} has no category column, so its labels end no trace.",
    "not_label_files": "The labels leave out {count:#file} of another kind: {files}.",
    "sanctions_cut_off": "{origin} cuts off the addresses of {count:#entry/entries}. Put OFAC's "
    "sdn_comments.csv beside it, or use sdn_advanced.xml.",
    # Weighing labels.
    "label_contradicted": "The label {label} on {subjects} is contradicted by {other}.",
    "label_too_weak": "The label {label} on {subjects} is too weak to end a trace.",
    "labels_disagree": "Labels disagree on {subjects}: {label} was preferred to {other}.",
}
