//! The schema's description of itself. These are ordinary resolvers, so they are metered like any others.

use std::{
    borrow::Cow,
    task::{self, Poll},
};

use apollo_compiler::{
    Node, Schema,
    ast::{self, DirectiveList},
    schema::ExtendedType,
};
use async_graphql::Object;

use crate::{
    base::engine::{self, AnswerPosition, FieldCall, Resolved, Rows},
    graphql::runtime::Types,
};

/// The features' root fields, and the two that every schema has.
pub struct QueryRoot {
    features: Box<dyn engine::Object>,
    introspection: Introspection,
}

impl QueryRoot {
    pub fn new(features: Box<dyn engine::Object>, types: &'static Types) -> Self {
        Self { features, introspection: Introspection(&types.parsed) }
    }
}

impl engine::Object for QueryRoot {
    fn type_name(&self) -> Cow<'static, str> {
        self.features.type_name()
    }

    fn resolve(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        call: &FieldCall,
        wait: &dyn Fn() -> bool,
    ) -> Poll<Resolved> {
        let owner = if call.name().starts_with("__") { &self.introspection } else { &*self.features };
        owner.resolve(cx, position, call, wait)
    }
}

type List<T> = Rows<Box<Vec<T>>>;

fn list<T>(items: impl Iterator<Item = T>) -> List<T> {
    Rows(Box::new(items.collect()))
}

/// A part of the schema, with the schema that its types are looked up in.
struct Part<T: 'static>(&'static Schema, &'static T);

struct Introspection(&'static Schema);

#[Object(crate = "crate::base::engine")]
impl Introspection {
    #[graphql(name = "__schema")]
    fn schema(&self) -> SchemaInfo {
        SchemaInfo(self.0)
    }

    #[graphql(name = "__type")]
    fn named_type(&self, name: String) -> Option<TypeInfo> {
        TypeInfo::named(self.0, &name)
    }
}

struct SchemaInfo(&'static Schema);

#[Object(crate = "crate::base::engine")]
impl SchemaInfo {
    fn description(&self) -> Option<&str> {
        self.0.schema_definition.description.as_deref()
    }

    fn types(&self) -> List<TypeInfo> {
        let mut types: Vec<_> = self.0.types.values().collect();
        types.sort_by_key(|named| named.name());
        list(types.into_iter().map(|named| TypeInfo::Named(self.0, named)))
    }

    fn query_type(&self) -> Option<TypeInfo> {
        TypeInfo::named(self.0, self.0.root_operation(ast::OperationType::Query)?)
    }

    fn mutation_type(&self) -> Option<TypeInfo> {
        TypeInfo::named(self.0, self.0.root_operation(ast::OperationType::Mutation)?)
    }

    fn subscription_type(&self) -> Option<TypeInfo> {
        TypeInfo::named(self.0, self.0.root_operation(ast::OperationType::Subscription)?)
    }

    fn directives(&self) -> List<Part<ast::DirectiveDefinition>> {
        list(self.0.directive_definitions.values().map(|directive| Part(self.0, &**directive)))
    }
}

#[derive(Clone, Copy)]
enum TypeInfo {
    Named(&'static Schema, &'static ExtendedType),
    /// A list of this type.
    List(&'static Schema, &'static ast::Type),
    /// This type, which is a non-null one.
    NonNull(&'static Schema, &'static ast::Type),
}

impl TypeInfo {
    fn named(schema: &'static Schema, name: &str) -> Option<Self> {
        schema.types.get(name).map(|named| Self::Named(schema, named))
    }

    fn of(schema: &'static Schema, written: &'static ast::Type) -> Option<Self> {
        if written.is_non_null() { Some(Self::NonNull(schema, written)) } else { Self::nullable(schema, written) }
    }

    fn nullable(schema: &'static Schema, written: &'static ast::Type) -> Option<Self> {
        if written.is_list() {
            Some(Self::List(schema, written.item_type()))
        } else {
            Self::named(schema, written.inner_named_type())
        }
    }

    fn definition(self) -> Option<(&'static Schema, &'static ExtendedType)> {
        match self {
            Self::Named(schema, named) => Some((schema, named)),
            Self::List(..) | Self::NonNull(..) => None,
        }
    }
}

#[Object(crate = "crate::base::engine")]
impl TypeInfo {
    fn kind(&self) -> &str {
        match self {
            Self::Named(_, ExtendedType::Scalar(_)) => "SCALAR",
            Self::Named(_, ExtendedType::Object(_)) => "OBJECT",
            Self::Named(_, ExtendedType::Interface(_)) => "INTERFACE",
            Self::Named(_, ExtendedType::Union(_)) => "UNION",
            Self::Named(_, ExtendedType::Enum(_)) => "ENUM",
            Self::Named(_, ExtendedType::InputObject(_)) => "INPUT_OBJECT",
            Self::List(..) => "LIST",
            Self::NonNull(..) => "NON_NULL",
        }
    }

    fn name(&self) -> Option<&str> {
        Some(self.definition()?.1.name())
    }

    fn description(&self) -> Option<&str> {
        self.definition()?.1.description().map(|text| text.as_str())
    }

    fn fields(&self, #[graphql(default)] include_deprecated: bool) -> Option<List<Part<ast::FieldDefinition>>> {
        let (schema, named) = self.definition()?;
        let fields = named
            .as_object()
            .map(|object| &object.fields)
            .or(named.as_interface().map(|interface| &interface.fields))?;
        Some(current(schema, fields.values(), include_deprecated, |field| &field.directives))
    }

    fn interfaces(&self) -> Option<List<TypeInfo>> {
        let (schema, named) = self.definition()?;
        let names = match named {
            ExtendedType::Object(object) => &object.implements_interfaces,
            ExtendedType::Interface(interface) => &interface.implements_interfaces,
            _ => return None,
        };
        Some(list(names.iter().filter_map(|name| Self::named(schema, name))))
    }

    fn possible_types(&self) -> Option<List<TypeInfo>> {
        let (schema, named) = self.definition().filter(|(_, named)| named.is_interface() || named.is_union())?;
        let objects =
            schema.types.values().filter(|other| other.is_object() && schema.is_subtype(named.name(), other.name()));
        Some(list(objects.map(|object| Self::Named(schema, object))))
    }

    fn enum_values(
        &self,
        #[graphql(default)] include_deprecated: bool,
    ) -> Option<List<Part<ast::EnumValueDefinition>>> {
        let (schema, named) = self.definition()?;
        Some(current(schema, named.as_enum()?.values.values(), include_deprecated, |value| &value.directives))
    }

    fn input_fields(
        &self,
        #[graphql(default)] include_deprecated: bool,
    ) -> Option<List<Part<ast::InputValueDefinition>>> {
        let (schema, named) = self.definition()?;
        Some(current(schema, named.as_input_object()?.fields.values(), include_deprecated, |field| &field.directives))
    }

    fn of_type(&self) -> Option<TypeInfo> {
        match *self {
            Self::Named(..) => None,
            Self::List(schema, item) => Self::of(schema, item),
            Self::NonNull(schema, written) => Self::nullable(schema, written),
        }
    }

    #[graphql(name = "specifiedByURL")]
    fn specified_by_url(&self) -> Option<&str> {
        self.definition()?.1.directives().get("specifiedBy")?.specified_argument_by_name("url")?.as_str()
    }

    fn is_one_of(&self) -> Option<bool> {
        Some(self.definition()?.1.as_input_object()?.is_one_of())
    }
}

/// The members of a type or a field, without the deprecated ones unless those are asked for.
fn current<T>(
    schema: &'static Schema,
    members: impl Iterator<Item = &'static Node<T>>,
    include_deprecated: bool,
    directives: fn(&T) -> &DirectiveList,
) -> List<Part<T>> {
    let shown = members.filter(|member| include_deprecated || !directives(member).has("deprecated"));
    list(shown.map(|member| Part(schema, &**member)))
}

fn deprecation_reason(schema: &'static Schema, directives: &'static DirectiveList) -> Option<&'static str> {
    directives.get("deprecated")?.argument_by_name("reason", schema).ok()?.as_str()
}

/// The resolvers of a part, with those that all parts have in common.
macro_rules! describe_part {
    ($definition:ty, $name:ident, { $($resolvers:tt)* }) => {
        #[Object(crate = "crate::base::engine", name = "Part")]
        impl Part<$definition> {
            fn name(&self) -> &str {
                &self.1.$name
            }

            fn description(&self) -> Option<&str> {
                self.1.description.as_deref()
            }

            fn is_deprecated(&self) -> bool {
                self.1.directives.has("deprecated")
            }

            fn deprecation_reason(&self) -> Option<&str> {
                deprecation_reason(self.0, &self.1.directives)
            }

            $($resolvers)*
        }
    };
}

describe_part!(ast::EnumValueDefinition, value, {});

describe_part!(ast::FieldDefinition, name, {
    fn args(&self, #[graphql(default)] include_deprecated: bool) -> List<Part<ast::InputValueDefinition>> {
        current(self.0, self.1.arguments.iter(), include_deprecated, |argument| &argument.directives)
    }

    #[graphql(name = "type")]
    fn returned_type(&self) -> Option<TypeInfo> {
        TypeInfo::of(self.0, &self.1.ty)
    }
});

describe_part!(ast::InputValueDefinition, name, {
    #[graphql(name = "type")]
    fn wanted_type(&self) -> Option<TypeInfo> {
        TypeInfo::of(self.0, &self.1.ty)
    }

    fn default_value(&self) -> Option<String> {
        self.1.default_value.as_ref().map(|value| value.serialize().no_indent().to_string())
    }
});

describe_part!(ast::DirectiveDefinition, name, {
    fn locations(&self) -> Vec<&str> {
        self.1.locations.iter().map(|location| location.name()).collect()
    }

    fn args(&self, #[graphql(default)] include_deprecated: bool) -> List<Part<ast::InputValueDefinition>> {
        current(self.0, self.1.arguments.iter(), include_deprecated, |argument| &argument.directives)
    }

    fn is_repeatable(&self) -> bool {
        self.1.repeatable
    }
});
