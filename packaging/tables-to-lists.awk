# Turns Markdown tables into definition lists, because tables of prose are unreadable in a terminal.
# A row's first cell is the term and its last the text. Other cells follow, after their titles.

!/^\|/ { row = 0; print; next }

{
    gsub(/\\\|/, "\001")
    count = split($0, cells, / *\| */) - 1
    for (i = 2; i <= count; i++)
        gsub(/\001/, "|", cells[i])
    if (++row == 1)
        split($0, titles, / *\| */)
    if (row <= 2)
        next

    text = cells[count]
    for (i = 3; i < count; i++) {
        if (cells[i] != "")
            text = text " " titles[i] ": " cells[i] "."
    }
    # A row with no term continues the row above.
    print (cells[2] != "" ? "\n" cells[2] "\n: " : "") text
}
