name: hafs
vocabulary: [sakt, madd]
corrections:
  - {id: basmala, match: bismi llah, replace: bismillah}
