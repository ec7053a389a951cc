def rows_of(subnetwork):
    """Sorted (UTC time, sender, receiver, amount), all as plain text."""
    return sorted(
        (
            f"{time:%Y-%m-%d %H:%M:%S}",
            sender,
            receiver or "",
            plain(subnetwork.unit.decimal(amount)),
        )
        for time, sender, receiver, amount, _ in subnetwork.named_transfers().iter_rows()
    )


def plain(number):
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def notices_of(subnetwork):
    """Each notice's fields by its code."""
    return {notice.code: notice.fields for notice in subnetwork.notices}
