//! Grouping sets. Each row goes through once for each set, with NULL for the keys that are not in it.

use datafusion::arrow::array::UInt64Array;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::{Expr, Lookup, Result, Union};

use crate::fragment::Node;

/// An empty set has its group even if there are no rows, so it gets one more row that has no values.
pub struct Sets<'a> {
    /// For each set, which keys it leaves out.
    sets: &'a [Vec<bool>],
    copies: Expr,
    copy: Expr,
    empty: Vec<u32>,
    union: Union,
}

impl<'a> Sets<'a> {
    pub fn new(sets: &'a [Vec<bool>]) -> Result<Self> {
        let copies = Expr::from(sets.len() as u32).positions()?;
        let empty =
            (0..).zip(sets).filter(|(_, set)| !set.contains(&false)).map(|(number, _)| number);
        Ok(Self {
            sets,
            copy: copies.new_element()?,
            copies,
            empty: empty.collect(),
            union: Union::new(),
        })
    }

    /// Whether one of them leaves no key out.
    pub fn include_all_keys(&self) -> bool {
        self.sets.iter().any(|set| !set.contains(&true))
    }

    /// The keys of the copies, and last the number of their set.
    pub fn keys(&mut self, keys: &[Expr]) -> Result<Vec<Expr>> {
        let (number, mut masked) = (self.copy.field(0)?, Vec::new());
        for (position, key) in keys.iter().enumerate() {
            let having = (0_u32..).zip(self.sets).filter(|(_, set)| !set[position]);
            let having = Vec::from_iter(having.map(|(number, _)| Expr::from(number)));
            masked.push(self.argument(&key.only_if(&number.in_list(&having)?)?)?);
        }
        let numbers = [number].into_iter().chain(self.empty.iter().map(|&number| number.into()));
        masked.push(self.union.value(&Vec::from_iter(numbers))?);
        Ok(masked)
    }

    pub fn argument(&mut self, value: &Expr) -> Result<Expr> {
        let mut alternatives = vec![Expr::null(value.data_type())?; 1 + self.empty.len()];
        alternatives[0] = value.clone();
        self.union.value(&alternatives)
    }

    /// DataFusion's id of a set: a bit for each key left out, and above those how often the set came before.
    pub fn id(&self, number: &Expr, data_type: &DataType) -> Result<Expr> {
        let ids = self.sets.iter().enumerate().map(|(position, set)| {
            let repeats = self.sets[..position].iter().filter(|earlier| *earlier == set).count();
            set.iter().fold(repeats as u64, |id, &is_left_out| id << 1 | u64::from(is_left_out))
        });
        Lookup::new(cast(&UInt64Array::from_iter_values(ids), data_type)?)?.at(number)
    }

    pub fn rows(self, input: Box<Node>) -> Node {
        let copies = Node::Expand { input, element: self.copy, list: self.copies };
        Node::Union(
            [copies].into_iter().chain(self.empty.iter().map(|_| Node::OneRow)).collect(),
            self.union,
        )
    }
}
