use async_graphql::Context;

/// The path under which a proxy serves the routes, such as `/inspector`. Empty at the root.
pub struct PathPrefix(pub String);

pub fn path_prefix(ctx: &Context<'_>) -> String {
    ctx.data_opt::<PathPrefix>().map(|prefix| prefix.0.clone()).unwrap_or_default()
}
