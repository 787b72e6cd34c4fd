#let report = json(bytes(sys.inputs.report))
#set document(title: report.title)
#set text(font: ("Liberation Sans", "DejaVu Sans", "Libertinus Serif"), size: 9pt)
#set page(
  paper: "a4",
  flipped: true,
  margin: 15mm,
  footer: context text(size: 7.5pt)[
    #report.lines.first() An aid to an engineer, not a protection relay.
    #h(1fr) Page #counter(page).display("1 of 1", both: true)
  ],
)
#show heading: set block(above: 1.6em, below: 0.8em)

// A long word may break anywhere, or it would run over the next column.
#show table: it => {
  show regex("\S{28,}"): word => word.text.clusters().map(box).join()
  it
}
#let cell(words) = if words in ("alarm", "warning") { strong(words) } else { words }

#title()
#for line in report.lines { par(line) }

#for section in report.sections {
  heading(section.title)
  block(sticky: true, section.meaning)
  if section.rows == () [None.] else {
    table(
      columns: section.header.len(),
      inset: (x: 6pt, y: 4pt),
      stroke: (x, y) => (bottom: if y == 0 { 0.8pt } else { 0.3pt + gray }),
      table.header(..section.header.map(strong)),
      ..section.rows.flatten().map(cell),
    )
  }
}
