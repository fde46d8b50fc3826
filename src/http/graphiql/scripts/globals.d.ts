// What the pinned scripts define.

interface ReactRoot {
  render(element: unknown): void;
  unmount(): void;
}

declare const GraphiQL: { GraphQL: typeof import("graphql") };
declare const React: { createElement(component: unknown, properties: object): unknown };
declare const ReactDOM: { createRoot(container: HTMLElement): ReactRoot };
