//! What a page says, before it is laid out as text or as Markdown.

pub type Document = Vec<Block>;

pub enum Block {
    /// Facts to show on one line, with what explains them on the next ones.
    Heading(Vec<String>, Vec<String>),
    /// A verdict, which stays on the first line for whoever reads only that, and what it is about.
    Verdict(String, Vec<String>),
    Title(String),
    Lines(Vec<String>),
    /// Commands, a line each.
    Code(Vec<String>),
    /// Items that run on in one line.
    List(Vec<String>),
    Table(Table),
    Caveats(Vec<String>),
    /// The commands to run next, with which a page ends.
    Next(Vec<String>),
    /// A section that is collapsed under its title, in formats that allow it.
    Folded(String, Document),
}

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
}

pub struct Column {
    pub title: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Number,
    /// A number that is left out in a narrow window.
    Detail,
    /// A name, which loses its modules or gets its own line when the table is too wide.
    Name,
    Text,
    /// Remarks that start with a verdict, which is never left out.
    Verdict,
}

pub enum Cell {
    Text(String),
    Function(String),
    /// A line of code, cut at its end if it does not fit.
    Source(String),
    /// Remarks, the most important first. Those that do not fit are left out.
    Remarks(Vec<String>),
}

impl Block {
    pub fn line(text: impl Into<String>) -> Self {
        Self::Lines(vec![text.into()])
    }
}

impl Table {
    pub fn new<'t>(
        columns: impl IntoIterator<Item = (&'t str, Role)>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let columns = columns.into_iter().map(|(title, role)| Column::new(title, role));
        Self { columns: columns.collect(), rows: rows.into_iter().collect() }
    }
}

impl Role {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Number | Self::Detail)
    }
}

impl Column {
    pub fn new(title: impl Into<String>, role: Role) -> Self {
        Self { title: title.into(), role }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Cell {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) | Self::Function(text) | Self::Source(text) => text.clone(),
            Self::Remarks(remarks) => remarks.join(", "),
        }
    }
}
