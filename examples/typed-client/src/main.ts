// Counts the reciters, adds one, and waits to hear of it. Every result is typed from the schema.
import { request, subscribe } from "./client.js";
import { graphql } from "./generated/index.js";

const Overview = graphql(`
  query Overview {
    logSeq
    reciters {
      totalCount
    }
  }
`);

const AddReciter = graphql(`
  mutation AddReciter($input: ReciterInput!) {
    reciterAdd(input: $input) {
      reciter {
        slug
      }
    }
  }
`);

const Log = graphql(`
  subscription Log($afterSeq: SafeInt) {
    transitionAdded(afterSeq: $afterSeq) {
      seq
      event
      reciter {
        slug
      }
    }
  }
`);

const { logSeq, reciters } = await request(Overview, {});
console.log(`query: ${reciters.totalCount} reciters`);

const slug = `example_${logSeq + 1}`;
const { reciterAdd } = await request(AddReciter, { input: { slug, nameEn: "An example" } });
console.log(`mutation: added ${reciterAdd?.reciter.slug}`);

// The stream starts where the query left off, and after a reconnection where it did itself.
const position = { afterSeq: logSeq };
for await (const { transitionAdded: row } of subscribe(Log, position)) {
  position.afterSeq = row.seq;
  if (row.reciter?.slug === slug) {
    console.log(`subscription: ${row.event} ${row.reciter.slug}`);
    break;
  }
}
