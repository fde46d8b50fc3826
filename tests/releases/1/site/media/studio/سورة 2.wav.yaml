title: It follows its recording
