//! Functions that read lists. Each is a loop over a stored list, into which the lambdas and casts between the
//! two are fused, so that the lists of those are made only if they are wanted whole.

use std::cell::Cell;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Decimal128Type};
use datafusion::physical_expr::{HigherOrderFunctionExpr, ScalarFunctionExpr};
use datafusion::physical_plan::expressions::{CastExpr, LambdaExpr};
use lanesql_gpu_ops::Arithmetic::{Add, Divide};
use lanesql_gpu_ops::{Comparison, Expr, HostFunction, Result, element_field};

use super::{Physical, Scope, as_type, integer_constant, math, regex, vectors};
use crate::error::decline;
use crate::udf::built_in;

/// What is done to each element on its way from the stored list.
enum Step<'a> {
    Cast(&'a DataType),
    Transform(&'a LambdaExpr),
    Filter(&'a LambdaExpr),
    DropNulls,
    /// Gives floats the one zero and the one NaN that they are compared as.
    Canonical,
}

pub struct List<'a> {
    scope: &'a Scope<'a>,
    pub stored: Expr,
    steps: Vec<Step<'a>>,
}

/// What the steps make of a stored element.
pub struct Element {
    /// It is NULL if the element has been dropped.
    pub value: Expr,
    /// None if no step drops any.
    is_kept: Option<Expr>,
}

impl Element {
    /// `value`, which is computed only if the element is still there.
    fn if_kept(&self, value: Expr) -> Result<Expr> {
        self.is_kept.as_ref().map_or(Ok(value.clone()), |is_kept| value.only_if(is_kept))
    }

    fn kept_if(&self, condition: Expr) -> Result<Self> {
        let is_kept = self.if_kept(condition)?;
        Ok(Self { value: self.value.only_if(&is_kept)?, is_kept: Some(is_kept) })
    }
}

impl<'a> List<'a> {
    pub fn new(scope: &'a Scope<'a>, expr: &'a Physical) -> Result<Self> {
        let Some((input, step)) = last_step(scope, expr) else {
            return Ok(Self { scope, stored: scope.lower(expr)?, steps: Vec::new() });
        };
        let mut list = Self::new(scope, input)?;
        list.steps.push(step);
        Ok(list)
    }

    /// One that keeps all of its stored elements, so that their positions are its own.
    pub fn unfiltered(scope: &'a Scope<'a>, expr: &'a Physical) -> Result<Self> {
        let list = Self::new(scope, expr)?;
        if !list.drops_elements() {
            return Ok(list);
        }
        Ok(Self { scope, stored: list.made(&scope.type_of(expr)?)?, steps: Vec::new() })
    }

    fn drops_elements(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Filter(_) | Step::DropNulls))
    }

    pub fn element(&self, stored: &Expr) -> Result<Element> {
        let first = Element { value: stored.clone(), is_kept: None };
        self.steps.iter().try_fold(first, |element, step| match step {
            Step::Cast(to) => Ok(Element { value: element.value.cast(to)?, ..element }),
            Step::Transform(lambda) => {
                let value = element.if_kept(self.scope.apply(lambda, &element.value)?)?;
                Ok(Element { value, ..element })
            }
            Step::Filter(lambda) => element.kept_if(self.scope.apply(lambda, &element.value)?),
            Step::Canonical => {
                Ok(Element { value: math::canonical_float(&element.value)?, ..element })
            }
            Step::DropNulls => element.kept_if(element.value.is_null()?.not()?),
        })
    }

    /// The list itself, written out.
    fn made(&self, to: &DataType) -> Result<Expr> {
        let change =
            |stored: &Expr| self.element(stored).map(|element| (element.value, element.is_kept));
        Ok(self.stored.map_elements(to, change)?.shown_as("list from {}", [&self.stored]))
    }

    /// What `first` has become once `next` has been given each element. It is NULL where the list is.
    fn fold(&self, first: Expr, next: impl FnOnce(&Expr, Element) -> Result<Expr>) -> Result<Expr> {
        let body = |stored: &[Expr], so_far: &[Expr]| {
            Ok(vec![next(&so_far[0], self.element(&stored[0])?)?])
        };
        Ok(Expr::fold(&[&self.stored], &[first], body)?.remove(0))
    }

    /// Combines the elements that are not NULL. It is NULL if there are none.
    fn reduce(
        &self,
        to: &DataType,
        combine: impl FnOnce(&Expr, &Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        self.fold(Expr::null(to)?, |so_far, Element { value, .. }| {
            value.is_null()?.if_else(so_far, &combine(so_far, &as_type(&value, to)?)?)
        })
    }

    /// The number of elements for which `test` is true, as a `UInt32`.
    pub fn count(&self, test: impl FnOnce(&Expr) -> Result<Expr>) -> Result<Expr> {
        self.fold(0_u32.into(), |count, element| {
            element
                .if_kept(test(&element.value)?)?
                .select(&count.arithmetic(Add, &1_u32.into())?, count)
        })
    }

    fn length(&self) -> Result<Expr> {
        if self.drops_elements() {
            self.count(|_| Ok(true.into()))
        } else {
            self.stored.list_length()
        }
    }

    fn sum(&self, to: &DataType) -> Result<Expr> {
        let zero = Expr::from(0).cast(to)?;
        self.reduce(to, |sum, value| sum.or_else(&zero)?.arithmetic(Add, value))
    }

    /// A sum of decimals, which fails past their type's digits.
    fn exact_sum(&self, to: &DataType) -> Result<Expr> {
        let &DataType::Decimal128(digits, _) = to else {
            return Err(decline!("a sum of {to} has no kernel"));
        };
        let (sum, too_long) = (
            self.sum(to)?,
            HostFunction::new("list_sum", to, move |sums| {
                sums[0].as_primitive::<Decimal128Type>().validate_decimal_precision(digits)?;
                Ok(sums[0].clone())
            }),
        );
        sum.failing_if(&sum.exceeds_its_digits()?, &too_long, std::slice::from_ref(&sum))
    }

    fn extreme(&self, order: Comparison, to: &DataType) -> Result<Expr> {
        self.reduce(to, |best, value| {
            value.compare_totally(order, best)?.or(&best.is_null()?)?.if_else(value, best)
        })
    }

    fn contains(&self, wanted: &Expr) -> Result<Expr> {
        let is_wanted = |value: &Expr| value.compare_totally(Comparison::Equal, wanted);
        let found = self.count(is_wanted)?.compare(Comparison::Greater, &0_u32.into())?;
        found.only_if(&wanted.is_null()?.not()?)
    }

    /// `list[index]`, which counts from 1 or back from -1.
    fn at(&self, index: &Physical) -> Result<Expr> {
        if self.stored.encoded().is_none() && self.steps.is_empty() {
            return regex::group(&self.stored, index);
        }
        let length = self.stored.list_length()?.cast(&DataType::Int64)?;
        let (number, zero) = (self.scope.lower(index)?, Expr::from(0_i64));
        let position = match integer_constant(index) {
            Some(number @ 1..) => Expr::from(number - 1),
            _ => {
                let base =
                    number.compare(Comparison::Less, &zero)?.select(&length, &(-1_i64).into())?;
                base.arithmetic(Add, &number)?
            }
        };
        let mut value = self.element(&self.stored.element(&position)?)?.value;
        if !self.steps.is_empty() {
            let is_inside = position.compare(Comparison::GreaterOrEqual, &zero)?;
            value =
                value.only_if(&is_inside.and(&position.compare(Comparison::Less, &length)?)?)?;
        }
        Ok(value.shown_as("{}[{}]", [&self.stored, &number]))
    }
}

/// If `expr` only changes or drops the elements of another list, that list and what it does.
fn last_step<'a>(scope: &Scope, expr: &'a Physical) -> Option<(&'a Physical, Step<'a>)> {
    if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        let (DataType::List(to) | DataType::LargeList(to)) = cast.cast_type() else { return None };
        let from = element_field(&scope.type_of(cast.expr()).ok()?)?.clone();
        let are_numbers = from.data_type().is_numeric() && to.data_type().is_numeric();
        let changes = from.data_type() != to.data_type();
        return (are_numbers && changes && !cast.cast_options().safe)
            .then(|| (cast.expr(), Step::Cast(to.data_type())));
    }
    if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
        let list = call.args().first()?;
        let has_floats =
            || element_field(call.return_type()).is_some_and(|own| own.data_type().is_floating());
        let step = match call.name() {
            "array_compact" => Step::DropNulls,
            "canonical" if has_floats() => Step::Canonical,
            _ => return None,
        };
        return built_in::scalar(call.fun()).is_ok().then_some((list, step));
    }
    match name_and_operands(expr.downcast_ref()?).ok()? {
        ("array_transform", list, lambda) => Some((list, Step::Transform(lambda))),
        ("array_filter", list, lambda) => Some((list, Step::Filter(lambda))),
        _ => None,
    }
}

fn name_and_operands(call: &HigherOrderFunctionExpr) -> Result<(&str, &Physical, &LambdaExpr)> {
    let name = built_in::higher_order(call.fun())?;
    match call.args() {
        [list, lambda] if let Some(lambda) = lambda.downcast_ref() => Ok((name, list, lambda)),
        _ => Err(decline!("function {name} has no kernel for these arguments")),
    }
}

impl Scope<'_> {
    /// None unless `expr` changes or drops the elements of a list.
    pub(super) fn changed_list(&self, expr: &Physical) -> Option<Result<Expr>> {
        last_step(self, expr).map(|_| List::new(self, expr)?.made(&self.type_of(expr)?))
    }

    /// None unless it is a function that reads lists.
    pub(super) fn of_lists(
        &self,
        name: &str,
        arguments: &[Physical],
        to: &DataType,
    ) -> Option<Result<Expr>> {
        let is_flat = || {
            let whole = arguments.first().and_then(|list| self.type_of(list).ok());
            whole
                .as_ref()
                .and_then(element_field)
                .is_some_and(|field| !field.data_type().is_nested())
        };
        let function: &dyn Fn(&List) -> Result<Expr> = match (name, arguments) {
            ("array_element", [list, index]) => {
                return Some(List::unfiltered(self, list).and_then(|list| list.at(index)));
            }
            ("array_slice", [list, from, to, stride @ ..])
                if stride.iter().all(|it| integer_constant(it) == Some(1)) =>
            {
                return Some(self.slice(list, [from, to]));
            }
            ("array_length", [_]) => &|list| list.length()?.cast(to),
            ("cardinality", [_]) if is_flat() => &|list| list.length()?.cast(to),
            ("empty", [_]) => &|list| list.length()?.compare(Comparison::Equal, &0_u32.into()),
            ("array_has", [_, wanted, ..]) => &|list| list.contains(&self.lower(wanted)?),
            ("array_min", [_]) => &|list| list.extreme(Comparison::Less, to),
            ("array_max", [_]) => &|list| list.extreme(Comparison::Greater, to),
            ("array_sum", [_]) => &|list| list.sum(to),
            ("list_sum", [_, _]) => &|list| list.exact_sum(to),
            ("array_avg", [_]) => &|list| {
                list.sum(to)?
                    .arithmetic(Divide, &list.count(|value| value.is_null()?.not())?.cast(to)?)
            },
            ("array_has_any" | "array_has_all", [_, other, ..]) => &|list| {
                let other = List::new(self, other)?;
                // A NULL element is found in a list that has one.
                let is_in_list = |wanted: &Expr| {
                    let equal = list.count(|value| equals_or_both_null(value, wanted))?;
                    equal.compare(Comparison::Greater, &0_u32.into())
                };
                let found = other.count(is_in_list)?.only_if(&list.stored.is_null()?.not()?)?;
                match name {
                    "array_has_any" => found.compare(Comparison::Greater, &0_u32.into()),
                    _ => found.compare(Comparison::Equal, &other.length()?),
                }
            },
            ("array_distance" | "cosine_distance" | "inner_product", [a, b]) => {
                return Some(vectors::lower(self, name, [a, b]));
            }
            _ => return None,
        };
        let shown =
            |list: List| Ok(function(&list)?.shown_as(&format!("{name}({{}})"), [&list.stored]));
        Some(List::new(self, &arguments[0]).and_then(shown))
    }

    /// `list[from:to]`.
    fn slice(&self, list: &Physical, ends: [&Physical; 2]) -> Result<Expr> {
        let [Some(from @ 1..), Some(to @ 1..)] =
            ends.map(|end| i32::try_from(integer_constant(end)?).ok())
        else {
            return Err(decline!("a slice of a list has a kernel only between positive constants"));
        };
        let list = self.lower(list)?;
        Ok(list
            .sublist(from as u32 - 1..to as u32)?
            .shown_as(&format!("{{}}[{from}:{to}]"), [&list]))
    }

    pub(super) fn higher_order(&self, call: &HigherOrderFunctionExpr) -> Result<Expr> {
        let ("array_any_match", list, lambda) = name_and_operands(call)? else {
            return Err(decline!("function {} has no kernel", call.name()));
        };
        List::new(self, list)?.fold(false.into(), |any, element| {
            let either = any.or(&self.apply(lambda, &element.value)?)?;
            element.is_kept.map_or(Ok(either.clone()), |is_kept| is_kept.if_else(&either, any))
        })
    }

    /// The body of a lambda. Nothing in it can be hoisted, since it is computed for each element.
    fn apply(&self, lambda: &LambdaExpr, argument: &Expr) -> Result<Expr> {
        let [name] = lambda.params() else {
            return Err(decline!("a lambda has a kernel only for one parameter"));
        };
        let mut inner = Scope::new(self.columns, self.schema, self.sources.clone());
        inner.depth = Cell::new(self.depth.get());
        inner.parameters = [&self.parameters[..], &[(name, argument.clone())]].concat();
        inner.lower(lambda.body())
    }
}

fn equals_or_both_null(a: &Expr, b: &Expr) -> Result<Expr> {
    if a.data_type().is_floating() {
        return Err(decline!("comparing lists of floats has no kernel"));
    }
    a.is_not_distinct_from(b)
}
