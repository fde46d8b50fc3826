title: الفاتحة
speakers: [Demo Reciter]
delivery: demo_published
chapter: 1
room: large
