//! Scalar functions that stand for an expression of their arguments.
//!
//! A call stays in the plan until that is analyzed, and so gives its column its name. The first rule then
//! puts the expression in its place.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, internal_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, cast, ident, lit,
};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use itertools::Itertools;

use crate::corrections::expressions::{Scope, draws_in};
use crate::{Error, Result};

/// The most operators in an expansion. One that repeats its argument doubles with each call around it.
const LARGEST: usize = 20_000;

type Expand = fn(&Call) -> Result<Expr>;

#[derive(Debug)]
pub struct Macro {
    /// Separated by spaces. To replace a function of DataFusion's it takes all of that one's names, since
    /// a session that is rebuilt registers each function that it still has under all of them.
    names: &'static str,
    arity: RangeInclusive<usize>,
    expand: Expand,
}

impl Macro {
    /// The type of the expansion may depend on the arguments' types and on those that are literals.
    pub const fn new(names: &'static str, arity: RangeInclusive<usize>, expand: Expand) -> Self {
        Self { names, arity, expand }
    }

    /// A function for each of its names.
    pub fn functions(&'static self) -> impl Iterator<Item = Arc<ScalarUDF>> {
        self.names.split_whitespace().map(|name| self.function(name))
    }

    pub fn function(&'static self, name: &'static str) -> Arc<ScalarUDF> {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Arc::new(Named { name, definition: self, signature }.into())
    }
}

/// A call of a macro, with as many arguments as that takes. None of them is a dictionary.
pub struct Call {
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub types: Vec<DataType>,
}

impl Call {
    pub fn arg(&self, position: usize) -> Expr {
        self.args[position].clone()
    }

    /// The argument, if there is one and it is text in quotes.
    pub fn literal_text(&self, position: usize) -> Option<&str> {
        self.args.get(position)?.as_literal()?.try_as_str()?
    }

    /// An argument that must be text in quotes. `what` says what it is for.
    pub fn constant_text(&self, position: usize, what: &str) -> Result<&str> {
        let text = self.literal_text(position);
        text.ok_or_else(|| plan_datafusion_err!("{} takes {what} as text in quotes", self.name))
    }

    /// An argument that must be a string.
    pub fn text(&self, position: usize) -> Result<Expr> {
        match &self.types[position] {
            DataType::Null => Ok(cast(self.arg(position), DataType::Utf8)),
            text if text.is_string() => Ok(self.arg(position)),
            _ => Err(self.wrong_type(position, "text")),
        }
    }

    /// An argument that must be a number, as one of the type `to`.
    pub fn number(&self, position: usize, to: DataType) -> Result<Expr> {
        if self.types[position].is_numeric() || self.types[position].is_null() {
            return Ok(cast(self.arg(position), to));
        }
        Err(self.wrong_type(position, "a number"))
    }

    pub fn wrong_type(&self, position: usize, wanted: &str) -> Error {
        let (name, found) = (self.name, &self.types[position]);
        plan_datafusion_err!("{name} takes {wanted} as argument {}, not {found}", position + 1)
    }
}

/// A macro under one of its names.
#[derive(Debug)]
struct Named {
    name: &'static str,
    definition: &'static Macro,
    signature: Signature,
}

impl Named {
    fn expansion(&self, args: &[Expr], schema: &DFSchema) -> Result<Expr> {
        let (name, arity) = (self.name, &self.definition.arity);
        if !arity.contains(&args.len()) {
            let wanted = [arity.start(), arity.end()].into_iter().dedup().join(" to ");
            let noun = if *arity.end() == 1 { "argument" } else { "arguments" };
            return plan_err!("{name} takes {wanted} {noun}, not {}", args.len());
        }
        let unpacked = |arg: &Expr| {
            Result::<_>::Ok(match arg.get_type(schema)? {
                DataType::Dictionary(_, values) => (cast(arg.clone(), *values.clone()), *values),
                plain => (arg.clone(), plain),
            })
        };
        let (args, types) = args.iter().map(unpacked).collect::<Result<_>>()?;
        let call = Call { name, args, types };
        let expansion = (self.definition.expand)(&call)?;
        if draws_in(&expansion) > call.args.iter().map(draws_in).sum() {
            return plan_err!("{name} cannot take a random argument; compute that in a subquery");
        }
        let mut operators = 0;
        expansion.apply(|_| {
            operators += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        if operators > LARGEST {
            return plan_err!(
                "the statement is over the limit of {LARGEST} operators in one call of {name}"
            );
        }
        Ok(expansion)
    }
}

impl ScalarUDFImpl for Named {
    fn name(&self) -> &str {
        self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let (name, mut args) = (self.name, args.iter().map(Expr::schema_name));
        if name.starts_with(char::is_alphabetic) {
            Ok(format!("{name}({})", args.join(",")))
        } else {
            Ok(args.join(&format!(" {name} ")))
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} comes with its field", self.name)
    }

    /// That of the expansion, with a column in place of each argument that is no literal.
    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let (mut args, mut columns) = (Vec::new(), Vec::new());
        for (position, field) in call.arg_fields.iter().enumerate() {
            let literal = call.scalar_arguments.get(position).copied().flatten();
            args.push(literal.map_or_else(|| ident(position.to_string()), |it| lit(it.clone())));
            columns.push(Field::clone(field).with_name(position.to_string()));
        }
        let schema = DFSchema::try_from(Schema::new(columns))?;
        let data_type = self.expansion(&args, &schema)?.get_type(&schema)?;
        Ok(Arc::new(Field::new(self.name, data_type, true)))
    }

    /// For an expression that is never analyzed, such as the argument of a table function.
    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let expansion = self.expansion(&args, context.schema())?;
        let coerced = expansion.rewrite(&mut TypeCoercionRewriter::new(context.schema()))?;
        Ok(ExprSimplifyResult::Simplified(coerced.data))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        plan_err!("{} cannot be used here", self.name)
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Named {}

impl Hash for Named {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// What `expr` stands for, if it is a call of a macro.
pub fn expand(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let Expr::ScalarFunction(call) = expr else { return Ok(None) };
    let named = call.func.inner().downcast_ref::<Named>();
    named.map(|named| named.expansion(&call.args, &scope.schema)).transpose()
}
