"""Any table as people save it, in and out. It knows no theft."""
