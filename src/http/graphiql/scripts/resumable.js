// Rewrites a subscription so that it can go on where it left off: it selects each event's `seq`, and takes `afterSeq`.

/** The alias under which `seq` is selected, whether or not the person has selected it too. */
export const SEQ = "consoleSeq";

const LOG_END = { query: "{ logSeq }", read: (/** @type {any} */ data) => data.logSeq };

const LAST_CARD = {
  query: `{
    open: notifications(first: 1) { nodes { seq } }
    dismissed: notifications(archived: true) { nodes { seq } }
  }`,
  read: (/** @type {any} */ data) => Math.max(0, ...[...data.open.nodes, ...data.dismissed.nodes].map(({ seq }) => seq)),
};

/** For each stream, how to ask where it stands now. */
const STREAMS = new Map([
  ["transitionAdded", LOG_END],
  ["activityAdded", LOG_END],
  ["deliveryChanged", LOG_END],
  ["notificationAdded", LAST_CARD],
]);

export class ResumableSubscription {
  #operation;
  #document;
  /** How to find the first `afterSeq`. Undefined if the person gave one. @type {typeof LOG_END | undefined} */
  start;

  /**
   * Null for anything but a subscription that parses.
   * @param {import("./server.js").Operation} operation
   */
  static of(operation) {
    const { getOperationAST, parse, separateOperations } = GraphiQL.GraphQL;
    try {
      const document = parse(operation.query);
      const definition = getOperationAST(document, operation.operationName);
      if (definition?.operation !== "subscription") return null;
      const alone = separateOperations(document)[definition.name?.value ?? ""];
      return new ResumableSubscription(operation, alone ?? document, definition);
    } catch {
      return null;
    }
  }

  /**
   * @param {import("./server.js").Operation} operation
   * @param {import("graphql").DocumentNode} document
   * @param {import("graphql").OperationDefinitionNode} definition
   */
  constructor(operation, document, definition) {
    const { valueFromASTUntyped, visit } = GraphiQL.GraphQL;
    this.#operation = operation;
    this.#document = document;
    const defaults = (definition.variableDefinitions ?? []).map(({ variable, defaultValue }) => {
      return [variable.name.value, defaultValue && valueFromASTUntyped(defaultValue)];
    });
    const variables = { ...Object.fromEntries(defaults), ...operation.variables };
    visit(document, {
      Field: (field) => {
        const given = afterSeqOf(field);
        const isGiven = given && (valueFromASTUntyped(given.value, variables) ?? null) !== null;
        if (!isGiven) this.start ??= STREAMS.get(field.name.value);
      },
    });
  }

  /**
   * @param {number | undefined} seq Undefined keeps the person's own `afterSeq`.
   * @returns {import("./server.js").Operation}
   */
  after(seq) {
    const { Kind, print, visit } = GraphiQL.GraphQL;
    const name = (/** @type {string} */ value) => ({ kind: Kind.NAME, value });
    const variables = { ...this.#operation.variables };
    const document = visit(this.#document, {
      Field: {
        leave(field) {
          if (!STREAMS.has(field.name.value) || !field.selectionSet) return undefined;
          const selections = [...field.selectionSet.selections, { kind: Kind.FIELD, alias: name(SEQ), name: name("seq") }];
          const selecting = { ...field, selectionSet: { ...field.selectionSet, selections } };
          if (seq === undefined) return selecting;
          const given = afterSeqOf(field);
          if (given?.value.kind === Kind.VARIABLE) {
            variables[given.value.name.value] = seq;
            return selecting;
          }
          const afterSeq = { kind: Kind.ARGUMENT, name: name("afterSeq"), value: { kind: Kind.INT, value: `${seq}` } };
          return { ...selecting, arguments: [...(field.arguments ?? []).filter((other) => other !== given), afterSeq] };
        },
      },
    });
    return { ...this.#operation, query: print(document), variables };
  }
}

/** @param {import("graphql").FieldNode} field */
function afterSeqOf(field) {
  return field.arguments?.find((argument) => argument.name.value === "afterSeq");
}
