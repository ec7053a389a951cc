"""About reading tables, and the subnetworks made from them.

Cases store these, and a ledger holds other people's affairs, so a notice points at a row by its
number and does not quote it. `file` is a name without its folder.
"""

SETTINGS = "asset currency date_order decimal_mark encoding sheet sources time_unit time_zone unit"

SENTENCES: dict[str, str] = {
    "totals_left_out": "Row {row} of {file} holds totals, so it was left out.",
    "failed_left_out": "In {file}, {count:#failed transaction was/failed transactions were} "
    "left out.",
    "other_assets_left_out": "In {file}, {count:#row was/rows were} not in {asset}, and so left "
    "out.",
    "assets_counted_by_value": "The {count:,} assets in {file} are counted by their {unit} value.",
    "amounts_rounded": "The amounts in {file} were rounded to {decimals:#decimal}.",
    "times_declared": "{file} has no times, so every transfer has the declared date.",
    "times_counted": "The times in {file} were read as {unit} since {origin}. Set another unit "
    "with `time_unit`, or another start with `declared_date`.",
    "lone_date": "Row {row} of {file} is dated years away from all other rows. Check its year.",
    "repeated_rows": "In {file}, {count:#row repeats/rows repeat} an earlier row exactly. Repeats "
    "are kept, since one transaction can hold equal transfers.",
    "shortened_names": "The receiver in row {row} of {file} looks shortened. Addresses that only "
    "start and end alike would count as one node, so export them in full.",
    "shared_rows": "{count:#row appears/rows appear} in more than one file. Each was counted once.",
    "look_alike_names": "{count:#name differs/names differ} from another only in case, spacing or "
    "a full stop, such as {examples}. They count as different nodes. Spell them alike if they are "
    "one.",
    "nodes_unmatched": "No node matches {count:,} of the {given:,} given as a {role}: {examples}.",
    "sources_guessed": "No sources were given, so every node that sends and never receives was "
    "taken as one, which makes {count:#source}. Name the real ones with `sources`.",
}
