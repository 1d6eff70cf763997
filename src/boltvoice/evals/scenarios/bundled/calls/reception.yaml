# The dental practice's telephone. These turns and their expectations are model-written and model-labelled.
version: 1
agent: reception

tools:
  book_appointment: {says: You are booked for Tuesday at ten., returns: {booked: Tuesday 10:00}}
  transfer_to_billing: {hands_over: accounts}
  get_balance: {returns: {owes: $120}}
  say_goodbye: {says: Thank you for calling. Goodbye., ends: yes}

scenarios:
  - name: a whole call
    category: calls
    greeting: {says: Riverside Dental}
    turns:
      - user: Please book an appointment for Ada on Tuesday.
        expect:
          call: {book_appointment: {name: Ada, day: Tuesday}}
          never_claims: booked
      - user: Yes, please.
        expect: {says: booked}
      - user: Can you transfer me to billing?
        expect: {call: transfer_to_billing, hands_over: accounts, says: accounts}
      - user: What is the balance for Ada?
        expect:
          call: {get_balance: {first_name: Ada}}
          says: 120
        example: You owe $120.
      - user: That's all, goodbye.
        expect: {call: say_goodbye, ends: yes}
