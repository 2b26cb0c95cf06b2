"""Small VAERS and FAERS downloads."""

import zipfile


def quarter(folder, period, demo, header="primaryid$caseid$caseversion", deleted=None, **tables):
    """Write a quarter in which, unless told otherwise, each report has one drug and one reaction."""
    key, ids = header.split("$")[0], [row.split("$")[0] for row in demo]
    files = {
        "DEMO": [header, *demo],
        "DRUG": [f"{key}$role_cod$drugname", *(f"{n}$PS$A" for n in ids)],
        "REAC": [f"{key}$pt", *(f"{n}${period}" for n in ids)],
        "OUTC": [f"{key}$outc_cod"],
    } | tables
    path = folder / f"faers_ascii_{period}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, lines in files.items():
            if lines:
                archive.writestr(f"ascii/{name}{period}.txt", "\r\n".join(lines))
        if deleted:
            archive.writestr(f"deleted/ADR{period}DeletedCases.txt", f" \n{deleted}\n")
    return path


def pack(folder, tables, year=2021, name=None):
    path = folder / (name or f"{year}VAERSData.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for table, text in tables.items():
            archive.writestr(f"{year}VAERS{table}.csv", text.encode("cp1252"))
    return path
