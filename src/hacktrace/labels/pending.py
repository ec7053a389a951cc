from hacktrace.labels.model import Label


def is_swap_service(label: Label) -> bool:
    return label.category in ("defi_bridge", "defi_dex", "bridge", "swap")


def is_sanctioned(label: Label) -> bool:
    return "sanction" in (label.category or "")
