# Shows Doxygen a header's plain comments: the first describes the file, and each `/* ---- Title ----` opens a section.
FNR == 1 { sub(/^\/\*/, "/** @file\n *") }

match($0, /^\/\* ---- .* ----/) {
    $0 = (in_section ? "/** @} */\n" : "") "/** @name " substr($0, 9, RLENGTH - 13) "\n *" substr($0, RLENGTH + 1)
    in_section = in_title = 1
}

in_title && /\*\/$/ {
    $0 = $0 "\n/** @{ */"
    in_title = 0
}

{ print }

END { if (in_section) print "/** @} */" }
